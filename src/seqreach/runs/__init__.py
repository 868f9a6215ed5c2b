"""What a run is: its config, the measurements that it asks for, and its stored description."""
