// A kernel for which ptxas needs far more memory than the other stages do.
#ifndef STEPS
#define STEPS 2500
#endif

__global__ void unrolled(float* values) {
  float a = values[threadIdx.x];
  float b = values[1];
#pragma unroll
  for (int i = 0; i < STEPS; ++i) {
    a = a / (b + i);
    b = b * a + values[i];
  }
  values[threadIdx.x] = a + b;
}
