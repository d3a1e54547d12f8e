# kernels += {'reduce': {'host': files('cpu.cpp'), 'cuda': files('cuda.cu')}}
