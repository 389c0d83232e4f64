"""What a function reads from outside itself: feeds for the arrays, and guards for the rest."""
