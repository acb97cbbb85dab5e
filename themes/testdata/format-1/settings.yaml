format: 1
theme: harbour
glyphs: ascii
colors: 256
