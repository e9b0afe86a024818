VECTOR_LEVELS: tuple[str, ...]
VECTOR_LEVEL: str
