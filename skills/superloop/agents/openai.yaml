interface:
  display_name: SuperLoop
  short_description: Verify your changes, and run loops that prove their goal
  default_prompt: Use $superloop to verify my changes.
