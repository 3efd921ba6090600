format: 2
lessons:
- symptom: The answer is 41
  fix: Count on
