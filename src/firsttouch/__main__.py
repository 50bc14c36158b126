"""`python -m firsttouch`."""

from firsttouch.cli import main

main()
