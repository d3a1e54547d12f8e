rtsp_server_dep = dependency('gstreamer-rtsp-server-1.0', include_type: 'system', required: get_option('tests'))
if rtsp_server_dep.found()
  helpers += {'mock_camera': {'sources': [files('mock_camera.cpp'), tsan_sources], 'dependencies': [rtsp_server_dep, dependency('gio-2.0', include_type: 'system')]}}
  suites += {'urisrc': {
    'sources': files(
      'batcher.cpp',
      'camera_test.cpp',
      'descriptors_test.cpp',
      'endurance_test.cpp',
      'file_test.cpp',
      'fixture.cpp',
      'folder_test.cpp',
      'identity_test.cpp',
      'random_calls_test.cpp',
      'seek_test.cpp',
      'soak_test.cpp',
      'sources_test.cpp',
      'stand_in_test.cpp',
    ),
    'dependencies': [pipeline_dep, gstcudatensor_dep, declare_dependency(compile_args: '-DCUDATENSOR_SANITIZED=@0@'.format(get_option('b_sanitize') != 'none'))],
  }}
endif
