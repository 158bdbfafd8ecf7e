"""The management API. It has a process of its own, so that readouts and torch never touch a worker."""
