# kernels += {'sort': {'host': files('cpu.cpp'), 'cuda': files('cuda.cu')}}
