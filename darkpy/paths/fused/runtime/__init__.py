"""What a plan needs in order to run: machine code, memory and threads."""
