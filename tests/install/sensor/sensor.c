/* A kernel IIO accelerometer for the guest: noise at 20.48 kHz, into a real kfifo. */
#include <linux/hrtimer.h>
#include <linux/iio/buffer.h>
#include <linux/iio/iio.h>
#include <linux/iio/kfifo_buf.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/random.h>

enum { RATE_HZ = 20480, TICK_MS = 10 };

static struct platform_device *parent;
static struct iio_dev *device;
static struct hrtimer timer;
static ktime_t started;
static u64 sent;

/* Kept for the test to read: what the kernel dropped because nobody read it in time. */
static ulong overflowed;
module_param(overflowed, ulong, 0444);

static enum hrtimer_restart tick(struct hrtimer *self)
{
    u64 due = ktime_us_delta(ktime_get(), started) * RATE_HZ / USEC_PER_SEC;
    for (; sent < due; sent++) {
        static u32 noise = 1;
        s16 sample;
        noise = next_pseudo_random32(noise);
        sample = (s8)(noise >> 24) + (s8)(noise >> 16);
        overflowed += iio_push_to_buffers(device, &sample) != 0;
    }
    hrtimer_forward_now(self, ms_to_ktime(TICK_MS));
    return HRTIMER_RESTART;
}

static int start(struct iio_dev *self)
{
    started = ktime_get();
    sent = 0;
    hrtimer_start(&timer, ms_to_ktime(TICK_MS), HRTIMER_MODE_REL);
    return 0;
}

static int stop(struct iio_dev *self)
{
    hrtimer_cancel(&timer);
    return 0;
}

static int read_raw(struct iio_dev *self, const struct iio_chan_spec *channel, int *whole,
                    int *millionths, long what)
{
    *whole = what == IIO_CHAN_INFO_SAMP_FREQ ? RATE_HZ : 0;
    *millionths = 4785;
    return what == IIO_CHAN_INFO_SAMP_FREQ ? IIO_VAL_INT : IIO_VAL_INT_PLUS_MICRO;
}

/* Takes any rate and keeps its own, as drivers do. */
static int write_raw(struct iio_dev *self, const struct iio_chan_spec *channel, int whole,
                     int millionths, long what)
{
    return 0;
}

static const struct iio_info info = {.read_raw = read_raw, .write_raw = write_raw};
static const struct iio_buffer_setup_ops buffer_ops = {.postenable = start, .predisable = stop};
static const struct iio_chan_spec channel = {
    .type = IIO_ACCEL,
    .modified = 1,
    .channel2 = IIO_MOD_X,
    .info_mask_shared_by_type = BIT(IIO_CHAN_INFO_SCALE),
    .info_mask_shared_by_all = BIT(IIO_CHAN_INFO_SAMP_FREQ),
    .scan_type = {.sign = 's', .realbits = 16, .storagebits = 16, .endianness = IIO_CPU},
};

static int __init plug_in(void)
{
    hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
    timer.function = tick;
    parent = platform_device_register_simple("test-sensor", -1, NULL, 0);
    device = IS_ERR(parent) ? NULL : devm_iio_device_alloc(&parent->dev, 0);
    if (!device)
        return -ENOMEM;
    device->name = "test-sensor";
    device->info = &info;
    device->channels = &channel;
    device->num_channels = 1;
    return devm_iio_kfifo_buffer_setup(&parent->dev, device, &buffer_ops)
               ?: devm_iio_device_register(&parent->dev, device);
}
module_init(plug_in);

MODULE_LICENSE("Dual MIT/GPL"); /* the kernel gives the IIO calls to no other kind of module */
