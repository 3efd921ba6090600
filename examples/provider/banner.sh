echo "Welcome, stranger"
