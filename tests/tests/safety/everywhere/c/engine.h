typedef struct {
    long long whole;
    double real;
    long long unused[2];
} Sums;

int engine_count(void);
double engine_add(int values, ...);
