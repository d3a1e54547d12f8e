executable('watch-cameras', 'watch_cameras.cpp', dependencies: core_dep)
