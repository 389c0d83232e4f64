"""Other tools' interfaces, on piragua. Each module imports the tool that it serves, so none is imported here."""
