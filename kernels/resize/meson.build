# kernels += {'resize': {'host': files('cpu.cpp'), 'cuda': files('cuda.cu')}}
