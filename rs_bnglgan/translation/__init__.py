"""From sources to files: scenes, folders, outputs, reruns, clusters and arrays."""
