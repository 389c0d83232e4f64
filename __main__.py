"""`python -m piragua`."""

from .cli import main

main()
