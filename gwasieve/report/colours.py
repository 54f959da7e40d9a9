"""Blue against orange, which colour-blind readers can tell apart."""

BLUE, PALE_BLUE, ORANGE = "#1b5e9b", "#5aa0d6", "#d1570a"
INK, GREY, PALE_GREY, FLOOR = "#1c2530", "#868e96", "#b9c0c7", "#eceff2"
