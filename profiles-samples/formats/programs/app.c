// `spin` is inlined into `hot`, which takes most of the time. Tests name these lines.
static volatile unsigned sink;
static inline __attribute__((always_inline)) void spin(unsigned count) {
    for (unsigned i = 0; i < count; i++) sink += i;
}
__attribute__((noinline)) void hot(void) { volatile unsigned count = 90000000; spin(count); }
__attribute__((noinline)) void warm(void) { for (volatile unsigned i = 0; i < 20000000; i++) sink += i; }
int main(void) {
    hot();
    warm();
    return 0;
}
