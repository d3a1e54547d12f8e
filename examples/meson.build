executable('watch-cameras', 'watch_cameras.cpp', dependencies: gstcudatensor_dep)
