"""The measurements that the scripts of the workflow call."""
