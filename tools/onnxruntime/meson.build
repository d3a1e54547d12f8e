# Finds ONNX Runtime's headers. Defines with_onnxruntime and onnxruntime_dep. The library is not
# linked, but looked up at run time.
folder = get_option('onnxruntime')
is_given = folder != ''
if is_given
  folder = meson.project_source_root() / folder
elif get_option('python').enabled()
  # pip's build brings py-rattler, by which the headers are fetched.
  builder = import('python').find_installation(modules: 'rattler', required: false)
  if builder.found()
    folder = meson.current_build_dir()
    run_command(builder, 'fetch_headers.py', folder / 'include', check: false)
  endif
endif

with_onnxruntime = false
onnxruntime_dep = []
foreach part : folder != '' ? ['include', 'include/onnxruntime', 'include/onnxruntime/core/session'] : []
  if import('fs').exists(folder / part / 'onnxruntime_cxx_api.h')
    with_onnxruntime = true
    onnxruntime_dep = declare_dependency(
      compile_args: [
        '-isystem' + folder / part,
        '-DCUDATENSOR_ONNXRUNTIME_FOLDER="@0@"'.format(is_given ? folder / 'lib' : ''),
      ],
      dependencies: dependency('dl'),
    )
  endif
endforeach

if is_given and not with_onnxruntime
  error(f'@folder@/include has no onnxruntime_cxx_api.h')
elif not with_onnxruntime and get_option('gstreamer').enabled()
  warning('cudainfer is left out, as there are no headers of ONNX Runtime. Build with a network,',
    'or name a copy with -Donnxruntime=FOLDER')
endif
summary('cudainfer', with_onnxruntime ? 'yes' : 'no; it needs -Donnxruntime=FOLDER')
