subdir('reduce')
subdir('resize')
subdir('sort')
