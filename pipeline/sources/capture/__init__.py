"""The one owner of each file's device, time and track, and of the visits that those make."""
