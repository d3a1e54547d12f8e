suites += {
  'api': {
    'sources': files('dlpack_test.cpp', 'ordering_test.cpp', 'slots_test.cpp', 'tensors_test.cpp'),
    'dependencies': [pipeline_dep, gstcudatensor_dep, dependency('dl')],
  },
}
if with_tensor_meta
  suites += {
    'tensor_meta': {
      'sources': files('tensor_meta_test.cpp'),
      'dependencies': [pipeline_dep, gstcudatensor_dep, analytics_dep],
    },
  }
endif
