# Finds the CUDA toolkit. Defines with_cuda, the generator compile_cuda, cuda_headers_dep,
# cudart_dep and cuda_library_dirs.
#
# Meson's own CUDA language is not used: in 1.0 it does not rebuild when a header changes, and it
# always links the shared runtime, without which the plugin would then not load.

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
with_cuda = nvcc.found()
cuda_headers_dep = []
cudart_dep = []
if not with_cuda
  subdir_done()
endif

nvcc_version = run_command(nvcc, '--version', check: true).stdout().split(', V')[1].split()[0]
with_cuda = get_option('cuda').require(nvcc_version.version_compare('>= 12'),
  error_message: f'CUDA 12 or later is needed, and nvcc is @nvcc_version@',
).allowed()
if not with_cuda
  warning(f'nvcc @nvcc_version@ is older than 12: building the CPU backend alone')
  subdir_done()
endif

# nvcc may be a link or a wrapper, so ask it where it lives.
nvcc_settings = run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
toolkit = nvcc_settings.split('#$ _HERE_=')[1].split('\n')[0] / '..'
cuda_library_dirs = []
cuda_include_args = []
foreach root : [toolkit, toolkit / 'targets' / host_machine.cpu() + '-linux', toolkit / 'extras/CUPTI']
  cuda_library_dirs += [root / 'lib64', root / 'lib']
  cuda_include_args += '-isystem' + root / 'include'
endforeach
cuda_headers_dep = declare_dependency(compile_args: cuda_include_args)
cudart_dep = declare_dependency(dependencies: [
  cuda_headers_dep,
  cpp.find_library('cudart_static', dirs: cuda_library_dirs),
  cpp.find_library('rt'),
  dependency('dl'),
  dependency('threads'),
])

cards = get_option('gpu_arch')
nvidia_smi = find_program('nvidia-smi', required: false)
if cards.length() == 0 and nvidia_smi.found()
  present = run_command(nvidia_smi, '--query-gpu=compute_cap', '--format=csv,noheader', check: false)
  cards = present.returncode() == 0 ? present.stdout().split() : []
endif

nvcc_args = [
  '-std=c++17', '-O3', '-lineinfo', '--expt-relaxed-constexpr', '--extended-lambda',
  '-Xcompiler=-fPIC,-Wall,-Wextra,-Wno-missing-field-initializers',
  '-I' + meson.project_source_root(), '-I' + meson.project_build_root(),
]

# Cards that were only found may be older or newer than this nvcc. Those that were named must build.
known = run_command(nvcc, '--list-gpu-arch', check: true).stdout().replace('compute_', '').split()
gencode = []
needs_portable_code = cards.length() == 0
foreach card : cards.length() > 0 ? cards : ['90']
  arch = card.replace('sm_', '').replace('.', '')
  if arch in known or get_option('gpu_arch').length() > 0
    gencode += f'-gencode=arch=compute_@arch@,code=sm_@arch@'
  else
    warning(f'nvcc @nvcc_version@ does not know compute capability @card@. A newer card runs the',
      'portable code, and an older one needs an older CUDA toolkit')
    needs_portable_code = true
  endif
endforeach
if needs_portable_code
  # The driver compiles it for any later card when it first loads it.
  nvcc_args += '-gencode=arch=compute_75,code=compute_75'
endif
nvcc_args += gencode

compile_cuda = generator(nvcc,
  arguments: nvcc_args + ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  output: '@PLAINNAME@.o',
  depfile: '@PLAINNAME@.d',
)

# For C++ sources that hold expressions: nvcc gives them both backends, and without it the host's
# compiler takes them as they are.
as_portable = ['-x', 'cu', '-Xcompiler=-fopenmp']
