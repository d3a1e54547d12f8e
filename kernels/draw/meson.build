kernels += {'draw': {'host': files('draw.cpp'), 'cuda': files('cuda.cu')}}
