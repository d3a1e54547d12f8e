subdir('library')
if not is_variable('plugin')
  subdir_done()
endif

subdir('element')
executable('watch-cameras', 'watch_cameras.cpp', dependencies: [core_dep, gstcudatensor_dep])
executable('brightest-spot', 'brightest_spot.cpp',
  dependencies: [gstcudatensor_dep, dependency('gstreamer-app-1.0', include_type: 'system')],
  override_options: cpp17,
)
