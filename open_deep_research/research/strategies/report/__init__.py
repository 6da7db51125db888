"""A cited report: scope, research, reflect, write, audit."""
