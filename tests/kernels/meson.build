subdir('linalg')
subdir('reduce')
subdir('resize')
subdir('sort')
