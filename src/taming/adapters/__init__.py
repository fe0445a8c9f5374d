"""The implementations of the ports, and the readers and writers of outside formats."""
