"""What lets Python run at the machine's speed: compiling, vectors, pointers and threads."""
