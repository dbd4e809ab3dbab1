"""`python -m darkpy`."""

from darkpy.cli import main

if __name__ == "__main__":
    main()
