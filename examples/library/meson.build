foreach name, source : {'add-tensors': 'add.cpp', 'split-planes': 'planes.cpp'}
  executable(name,
    with_cuda ? compile_cuda.process(source, extra_args: as_portable) : source,
    dependencies: [cudatensor_dep, cudart_dep, openmp_dep],
    override_options: cpp17,
  )
endforeach

# With no expression in it, this needs no nvcc to run on a GPU.
executable('multiply-matrices', 'multiply.cpp', dependencies: cudatensor_dep)
