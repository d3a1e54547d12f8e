# Each target is built from the sources that it fuzzes and from no library of ours. The linker drops
# the functions that it never calls, and with them their need of the others.
targets = {
  'npy': files('../../tensor/dtype.cpp', '../../tensor/npy.cpp'),
  'caps': files('../../tensor/dtype.cpp', '../../gst/core/caps.cpp'),
  'properties': files(
    '../../gst/core/text.cpp',
    '../../gst/core/video_format.cpp',
    '../../gst/elements/base/properties.cpp',
    '../../gst/elements/objects/class_filter.cpp',
    '../../gst/elements/resize/processor_config.cpp',
    '../../gst/elements/resize/settings.cpp',
    '../../gst/elements/analyze/stats/settings.cpp',
    '../../gst/elements/sources/urisrc/address.cpp',
    '../../kernels/reduce/histogram.cpp',
  ),
}
sanitizers = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']

fuzzers = []
foreach name, sources : targets
  fuzzers += executable(name, name + '.cpp', 'target.cpp', sources,
    include_directories: root_include,
    dependencies: gst_deps,
    cpp_args: [sanitizers, '-ffunction-sections', '-gline-tables-only'],
    link_args: [sanitizers, '-Wl,--gc-sections', '-Wl,-z,start-stop-gc'],
    # Most of the time goes into the headers, which are so read once.
    override_options: ['unity=on', 'unity_size=16'],
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
