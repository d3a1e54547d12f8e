gst_deps = []
foreach name : ['gstreamer-1.0', 'gstreamer-base-1.0', 'gstreamer-video-1.0']
  gst_deps += dependency(name, version: '>= 1.22', include_type: 'system')
endforeach

gst_cuda_dep = []
if with_cuda
  gst_cuda_dep = declare_dependency(
    dependencies: [dependency('gstreamer-cuda-1.0', include_type: 'system'), cuda_headers_dep],
    compile_args: '-DGST_USE_UNSTABLE_API',
  )
endif

subdir('core')
subdir('api')
subdir('media')
subdir('elements')
subdir('tools')
if get_option('python').enabled()
  subdir('python')
endif
