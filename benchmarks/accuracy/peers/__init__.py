"""The peers. Each runs as a script in a process of its own, and shares no code with adml's models."""
