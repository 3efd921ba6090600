interface:
  display_name: SuperLoop
  short_description: Design and run agent loops that prove their goal
  default_prompt: Use $superloop to turn my idea into a proposal that I can review.
