# The parts of cudabatch, with no pipeline around them.
parts = '../../../gst/elements/batch/batch'
suites += {
  'batch_parts': {
    'sources': files(
      'brief_mutex_test.cpp',
      'hub_test.cpp',
      'queue_test.cpp',
      parts / 'hub.cpp',
      parts / 'queue.cpp',
      parts / 'stall_watch.cpp',
    ),
    'dependencies': [pipeline_dep, dependency('gstreamer-check-1.0', include_type: 'system')],
  },
}
