"""The program inside the sandbox. It uses the standard library only, because it cannot read the rest of the project."""
