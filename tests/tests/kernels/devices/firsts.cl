__kernel void KERNWRIGHT_ENTRY(int stride, __global const uchar *x, __global uchar *odd, __global uint *total) {
    for (int row = 0; row < ROWS; row++) {
        // Any byte but zero is true.
        odd[row] = x[(long)row * stride] % 2 * 7;
        *total += x[(long)row * stride];
    }
}
