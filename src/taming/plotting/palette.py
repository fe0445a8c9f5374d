"""The colours of every figure. They are apart from `style`, which imports matplotlib."""

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a4fa3", "#000000")
"""After Okabe and Ito, so that they stay distinct under the common kinds of colour blindness."""

STABLE, UNSTABLE = COLORS[:2]
INK, GREY = "#1a1a1a", "#8c8c8c"
