"""The speed and memory table. Each section is a function whose docstring gives its title and method."""
