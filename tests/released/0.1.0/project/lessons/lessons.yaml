format: 1
lessons:
- symptom: The answer is 41
  fix: Count on
