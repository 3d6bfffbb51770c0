CFLAGS = -O2 -g -w -fno-omit-frame-pointer

app: $(patsubst %.c,%.o,$(wildcard *.c package/*.c))
	$(CC) -o $@ $^

%.o: %.c Makefile
	$(CC) $(CFLAGS) -c -o $@ $<
