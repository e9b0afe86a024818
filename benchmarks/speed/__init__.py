"""The speed and memory tables. Each section is a function whose docstring gives its title and method."""
