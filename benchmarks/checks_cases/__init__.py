"""True texts and planted faults, for measuring the checks."""
