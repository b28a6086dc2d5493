from surefoot.errors import *
