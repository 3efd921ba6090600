teams:
  solo:
    roles: {}
  engineering:
    default: coder
    roles:
      architect:
        plays: planner
        instructions: Settle the interfaces first, so that Parts can run side by side. Give tests and docs Parts of their own only where they are a sitting's work.
      coder:
        instructions: Write the smallest change that does the whole job, in the style of the code around it, with tests.
      tester:
        instructions: Write tests of behaviour, edges and bad input. Change the code under test only to fix a fault that a test shows.
      documenter:
        instructions: Write for a reader who is new to the project. Run every example that you give, and change no behaviour.
      reviewer:
        plays: evaluator
        instructions: Review as a maintainer who must live with this change.
  research:
    default: researcher
    roles:
      lead:
        plays: planner
        instructions: Split the question into ones that can be answered apart, and end with a Part that draws the answers together.
      researcher:
        instructions: Write your findings to a file, each with its source or the command that shows it. Keep what you saw apart from what you infer.
      writer:
        instructions: Draw the findings into one answer, conclusion first. Add no claim that they do not support.
      sceptic:
        plays: evaluator
        instructions: Check each claim against its source, and veto any that has none.
