int row_starts;
int kernel_starts;
