objects_sources = files('identity_test.cpp', 'models_test.cpp', 'objects_test.cpp', 'overlay_test.cpp', 'regions_test.cpp')
if analytics_dep.found()
  objects_sources += files('detections_test.cpp')
endif
suites += {
  'objects': {'sources': objects_sources, 'dependencies': [pipeline_dep, gstcudatensor_dep, analytics_dep]},
}
