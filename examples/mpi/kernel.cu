/* The kernel of ../mpi.c: each cell moves a quarter of the way towards the boundary's value. */
extern "C" __global__ void relax(int count, float boundary, float *cells)
{
    const int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
    if (i < count)
        cells[i] += (boundary - cells[i]) / 4;
}
