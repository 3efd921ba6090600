- id: superloop-verify
  name: loopctl verify
  description: Judges the staged change by the checks that HEAD names. It needs `loopctl` on the PATH.
  entry: loopctl verify --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
