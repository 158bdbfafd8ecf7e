"""The locks under which events are loaded and rolled up. Whoever needs several takes them in this order."""

ADMISSION = "event inbox"
KIND = "events"  # of import, whose turn comes next
TURN = "event rollups"
