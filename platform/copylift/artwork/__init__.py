"""Images for products: drawn from their copy by SF-GAN, or uploaded by the shop."""
