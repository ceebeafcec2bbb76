typedef struct {
    float scale;
    int offset;
} Gain;

__kernel void shift(uint n, uint mode, uchar twice, __global const Gain *gain, __global const half *x,
                    __global const float *bias, __global float *y) {
    const size_t i = get_global_id(0);
    if (i >= n)
        return;
    const float added = (bias ? bias[i] : 0) + gain->offset;
    y[i] = (vload_half(i, x) * gain->scale + (mode == 0 ? added : -added)) * (twice ? 2 : 1);
}
